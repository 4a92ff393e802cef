"""A study's result as terminal tables, Markdown, CSV, JSON, LaTeX, plots and a web page."""
