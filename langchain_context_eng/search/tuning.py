"""The fitted numbers of ranking.

They were chosen on two LoCoMo and three BEAM chats, and checked on two more of each, by the measure in
benchmarks/evidence.py.
"""

LENGTH_PENALTY = 0.2
"""BM25's k1·b / (k1 + 1), where a term counts once in a passage."""
LENDERS = 64
"""How many of the best passages count, and lend to their neighbours."""
SHARPNESS = 1.5
"""The power to which scores are raised, so that one good match outweighs two poor ones."""
LENT_AROUND = ((-4, 0.1), (-3, 0.1), (-2, 0.3), (-1, 0.4), (1, 0.4), (2, 0.3), (3, 0.1), (4, 0.1))
"""To the openings of the messages so far off. An answer seldom repeats its question, and topics last."""
LENT_WITHIN = 0.5
"""To the passages on either side in the same message, and to its opening."""
LENT_TO_TOOLS = 0.2
"""The share of that which calls and results take in a search. Chosen: enough to list a match's result."""
DILUTION = {"user": 0.5, "assistant": 1.2, "tool": 0.3}
"""A message of n passages has n chances to match, so each is divided by this power of n."""
FADING = {"user": 0.5, "assistant": 0.5, "tool": 0.0}
"""A speaker makes the point first: the nth passage is divided by this power of n."""
MEANING = 0.7
"""What the nearest passage by embeddings gains, as a share of the best score by terms."""
SHARE_OF_BEST, TERMS_OF_A_QUESTION, MOST_SHARE_OF_BEST = 0.02, 6, 0.5
"""Selection takes passages that score the first share of the best. A turn with more terms than a short
question matches more by chance, and brings more context of its own, so the share grows with their square."""
