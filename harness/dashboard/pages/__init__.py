"""The dashboard's pages. Each module has a function `page`, which says what its template is to show."""
