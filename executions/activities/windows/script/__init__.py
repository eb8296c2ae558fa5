"""What runScript reads from the text of a script: its variables, who reads them, and its flaws."""
