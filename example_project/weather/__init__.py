"""A weather agent. Its model is scripted and its service is a stand-in, so it needs no network."""
