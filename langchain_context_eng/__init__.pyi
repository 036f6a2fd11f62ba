from .messages.metadata import pin as pin
from .tokens.prices import Prices as Prices
