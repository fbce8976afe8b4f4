"""One result in words and tables, which the terminal and the page share."""

from purex.report.verdict.finding import Finding, in_words
from purex.report.verdict.json_fields import fields
from purex.report.verdict.opening import advice_on_ties, headline, standing
from purex.report.verdict.text import as_text

__all__ = ["Finding", "advice_on_ties", "as_text", "fields", "headline", "in_words", "standing"]
