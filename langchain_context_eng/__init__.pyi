from .messages.metadata import pin as pin
