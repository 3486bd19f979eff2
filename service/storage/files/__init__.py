"""Uploads and model files, in a folder or in S3."""
