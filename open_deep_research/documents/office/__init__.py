"""Convert Word, PowerPoint and OpenDocument files to Markdown."""
