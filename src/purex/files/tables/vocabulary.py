"""What people call their columns, as `keyword` spells it."""

from __future__ import annotations

import re

from purex.files.tables.cells import keyword

# The two sides of a duel are often named by one of these words, as in model_a and model_b.
_SIDES = "(model|item|player|arm|system|option|variant|team|candidate)"
_SIZES = "n|count|samples|samplesize|size|observations|nobs|runs|replications|ntotal|nsamples"
_NUMBER = "(id|no|nr|number|index|idx|name|key|uuid|)"
_PEOPLE = "(user|visitor|customer|participant|patient|person|client|account|member|student)"
_ITEMS = (
    "(item|prompt|question|example|sample|instance|problem|case|doc|document|query|instruction)"
)
# These are the usual names for each role, in tiers. A later tier counts only if no column has a
# name from an earlier one.
_NAMES = {
    "arm": (
        "arm",
        "armname|variationname|variant|variation|variantname|treatment|alternative",
        "armid|variantid|variationid|treatmentid|group|condition|option|model|modelname|system|"
        "action|candidate|version|design|config|configuration|policy|method|algorithm|headline",
        "name|label|prompt|bucket",
    ),
    "reward": (
        "reward",
        "rewards|outcome|score|value|result",
        "response|y|metric|success|converted|conversion|click|clicked|correct|passed|revenue|"
        "measurement|observation|accuracy|clicks|conversions",
    ),
    "trials": (
        "trials",
        "impressions|visitors|users|views|visits|sessions|attempts|pulls|exposures|participants|"
        f"sent|total|ntrials|impr|unique(visitors|users)|{_SIZES}",
    ),
    "successes": (
        "successes",
        "clicks|conversions|wins|hits|events|responders|positives|nsuccesses|uniqueconversions",
        "success|converted|correct|passed|clicked|true|won",
    ),
    "failures": (
        "failures|losses|misses|negatives|nfailures|failure|failed|incorrect|wrong|false|lost",
    ),
    "draws": ("n?(draws?|drawn|ties?|tied)",),
    "frequency": ("freq|frequency", f"users|visitors|participants|total|0|{_SIZES}"),
    "rate": (
        r"(?!learning|dropout|sampl|heart|frame|bit|interest)\w*rate|ctr|cvr|cr|accuracy|acc|proportion",
    ),
    "percent": (r"\w*(percent|percentage|pct)",),
    "n": ("n", f"trials|pulls|users|visitors|participants|{_SIZES}"),
    "mean": ("mean", "average|avg|meanreward|meanscore"),
    "sd": (
        "sd",
        "std|stdev|stddev|standarddeviation",
        r"\w+(std|stdev|stddev)|(std|stdev)(?!err)\w+|\w{3,}(?<!u)sd|sd\w{3,}",
    ),
    "se": (r"se|sem|\w*(stderr|stderror|standarderror)\w*",),
    "variance": ("variance|var",),
    "left": ("left", f"{_SIDES}[a1]|left{_SIDES}", "a|first|home|hometeam"),
    "right": ("right", f"{_SIDES}[b2]|right{_SIDES}", "b|second|away|awayteam"),
    "winner": ("winner", "preferred|preference|choice|vote", "outcome|result"),
    "loser": ("loser",),
    "score": ("leftwins|leftwon|leftscore|awins|awon",),
    **{
        f"{side}_points": (f"(winner|score|points|goals){name}|{name}(won|score|points|goals)",)
        for side, name in (
            ("left", f"(left|home|{_SIDES}?[a1])"),
            ("right", f"(right|away|{_SIDES}?[b2])"),
        )
    },
    "batch": ("batch", "date|day|week|month|period|round|wave"),
    # The rewards of a person are related, and so are those of an item. Items come in groups.
    "id": (
        f"{_PEOPLE}{_NUMBER}|(subject|device|anonymous|distinct|cookie|unit|userpseudo|u)id",
        f"{_ITEMS}{_NUMBER}|id|qid|taskid",
        f"(task|subject|benchmark|dataset){_NUMBER}",
        f"(session|block|pair|seed|fold){_NUMBER}",
    ),
}
#: The roles that names can give, with the pattern of each tier.
TIERS = {role: [re.compile(tier) for tier in tiers] for role, tiers in _NAMES.items()}

#: A header with one of these is an incomplete table of another layout, and not a wide one.
NOT_WIDE = re.compile(
    "(?!(?:total|n)$)(?:"
    + "|".join([*_NAMES["arm"][:3], *_NAMES["reward"][:2], *_NAMES["successes"][:2]])
    + "|".join(["", *_NAMES["trials"], *_NAMES["sd"][:2], *_NAMES["se"], "winner"])
    + ")"
)
#: A column with one of these names labels the rows.
LABEL = re.compile(
    f"({_PEOPLE}|{_ITEMS}|task|test|row|run|seed|trial|rep|replicate|replication|fold|subject|round"
    f"|step|dataset|session|benchmark|epoch|iter|iteration|){_NUMBER}|unnamed\\d+|rownames|ticket"
    "|date|day|time|timestamp|category|notes?|comments?|remarks?"
)
#: So does one whose heading, as it is written, ends in this way.
ID_ENDING = re.compile(r"[ _.-](id|ID|Id)$|[a-z]I[dD]$")
#: These names settle nothing alone, but tell which reading of the values is the likeliest.
LIKE_ARMS = re.compile(
    r"(is|in)?(treat|treated|trt|tx|exposed|assigned|assignment|dose|cohort|ab)|\w*(group|variant)"
    "|llm|engine|tool|library|framework|command|creative|campaign|promotion|solver|classifier"
)
LOWER_IS_BETTER = re.compile(
    r"\w*(latency|duration|elapsed|runtime|cost|loss|error|fail|bounce|churn|defect|rmse|perplexity)\w*"
    "|times?|seconds|ms|mse|mae"
)
LIKE_MEASURES = re.compile(
    rf"{LOWER_IS_BETTER.pattern}|\w*(rate|accuracy|precision|recall|price|revenue|purchase)\w*"
    "|acc|f1|auc|bleu|elo|mmlu|gsm8k|humaneval|hellaswag|quality|speed|params|tokens|age"
)
#: These may be whole numbers, but do not count rewards.
AMOUNTS = re.compile(
    r"\w*(latency|duration|time|cost|price|revenue|spend|rate|percent|pct|score|rating)(ms|usd)?"
    "|seconds|ms|elo|rank|points|params|tokens|age|year"
)
#: These count trials that came to nothing.
MISHAPS = re.compile(r"\w*(timeout|error|skip|invalid|refus|abst|crash|unanswered)\w*")
#: A rate under one of these names is never so small that 0.5 would mean half of one percent.
LARGE_RATES = re.compile("acc|accuracy|proportion|(win|pass)rate")
#: Headings with these words in them are of arms.
ARM_WORDS = re.compile(
    "control|baseline|placebo|old|new|before|after|small|large|fast|slow|red|green|blue"
    "|gpt|claude|gemini|llama|mistral|qwen|bert"
)
_STATISTIC = re.compile(
    "mean|average|avg|(std|standard)(error|err|deviation|dev|ev)?|sample|bootstrap|^(sem?|var)$"
    "|variance|^sd|(?<!u)sd$"
)
#: A column of winners marks a tie with these words.
TIE_WORDS = frozenset(
    {"tie", "tied", "draw", "equal", "same", "both", "neither", "bothbad", "bothgood"}
)


def subject_of(heading: str) -> str:
    """What a statistic is of: "latency" for "mean_latency_ms", and nothing for "std"."""
    return re.sub("([mun]?s|secs?|seconds|usd)$", "", _STATISTIC.sub("", keyword(heading)))


def is_label_name(heading: str) -> bool:
    """Whether a heading is one that people give to the labels of the rows."""
    return bool(
        ID_ENDING.search(heading) or (keyword(heading) and LABEL.fullmatch(keyword(heading)))
    )
