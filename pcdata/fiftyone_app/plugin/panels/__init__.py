"""The App's panels: a class each, in any module here."""
