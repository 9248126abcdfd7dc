"""Checks, seeds, threads, extras and atomic writes, which every layer may use."""
