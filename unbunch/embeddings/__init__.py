"""Stop embeddings as the service uses them: tags, a basis and a cache. No model runs here."""
