"""DocFace (Shi and Jain 2018) on PyTorch: arrays in and out. Nothing else imports torch."""
