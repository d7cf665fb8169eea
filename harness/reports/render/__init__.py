"""One module for each format of output. All of them treat every string as text, and never as markup."""
