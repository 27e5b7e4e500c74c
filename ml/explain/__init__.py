"""Grad-CAM, LIME and SHAP, and the coalitions that the last two share."""
