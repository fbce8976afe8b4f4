"""Results as text, JSON, pages and plots.

`verdict/` puts one result into words and tables, and `page/` sets those as HTML with figures.
`groups.py` does the same for a file's many tests, and `showing.py` for a result's own methods.
`comparison/` runs and tabulates simulations, which `plots.py` draws with matplotlib. The other
files serve every command: formats of text, and which files may be written over.
"""
