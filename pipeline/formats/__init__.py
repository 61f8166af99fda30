"""How Parquet, JSON, spreadsheets and Markdown are read and written, whatever they hold."""
