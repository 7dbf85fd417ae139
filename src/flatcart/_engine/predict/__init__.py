"""Sends rows down a fitted tree."""

from flatcart._engine.predict.predictor import Predictor, compile_all

__all__ = ["Predictor", "compile_all"]
