"""The MammoLens library: arrays in, results out. No web and no database."""
