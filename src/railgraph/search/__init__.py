"""The one text index: BM25, optionally with embeddings."""
