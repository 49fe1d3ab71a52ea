"""Pretrained speech encoders."""
