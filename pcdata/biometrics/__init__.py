"""Landmarks, the face template, and the matchers that compare templates or pixels."""
