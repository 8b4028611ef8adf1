"""Linear SVMs on BIF and cortical features: through PARAFAC2, or on the features themselves."""
