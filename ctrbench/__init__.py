"""Which click-through-rate model is better on your data, and is the difference real?"""
