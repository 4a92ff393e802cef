"""The built-in models. A file here is named after the model that it registers."""
