"""What a curator can do in the App: a class each, in any module here."""
