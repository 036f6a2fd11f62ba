"""Every number that shapes compaction, with its origin.

*Fitted* numbers came from a search for the lowest bill, within a limit on look-ups, on every second recorded
run; `docs/benchmarks.md` reports the others. Those *fitted on all* had no runs held out. *Chosen* numbers
follow from the reason beside them. Sizes are in tokens, ages in rounds, and prices in ordinary input tokens.
"""

# ---- What stays. Chosen.
ASKED_SHARE = 0.7
"""Of the free room, for `keep_tools` and people's answers. The rest is needed to work in."""
STANDING_SHARE, MOST_STANDING = 0.4, 24_000
"""For what stays unasked, so that no tool's output can fill the window."""
MOST_EXAMPLE, EXAMPLE_SHARE = 1_500, 0.05
"""The latest change to a file stays whole up to this size, and this share of the free room."""
PROPOSAL_TURNS, SHORT_TURN = 3, 40
"""A proposal stays through that many turns of up to this size: a choice, a confirmation and a nudge."""
ASSUMED_CEILING = 200_000
"""Where the window is not known."""

# ---- The chance that the next call needs a message. Fitted.
CHANCE, NAMES_POWER = 0.005, 0.5
"""It grows with the names that no later message holds."""
AGE_DECAY, USE_DECAY = 0.17, 0.65
"""It falls a little with the message's age, and more with the time since a call last drew on it."""
FILE_FACTOR, FILE_DECAY = 3, 0.23
"""The text of a file is needed more, the more lately a call has named that file."""
CHANGE_FACTOR, CHECK_FACTOR = 2.5, 0.5
"""For a change to a file, and for the output of a test or a build."""
FRESH_CHANCE, FRESH_DECAY = 0.45, 3
"""Added for a message that has only just been read, which the model acts on without copying from it."""
LOOK_UP_WEIGHT = 2.5
"""A look-up costs more than its tokens: it takes time, and the model may guess instead."""
ROUND_TRIP = 10_000
"""Fitted. The request that a look-up sends again. At its true size, a large view would stay large."""
LOOK_UP_CALL = 60
"""What the model writes to make one. Measured."""

# ---- What is plainly in use. Chosen: agents come back to a file or a list within a few rounds.
EDITING_ROUNDS = 6
LIST_ROUNDS, LIST_DRAWS = 4, 2

# ---- Learning from the agent. Chosen, to keep the rounds that it wastes under a fifth.
WANTED_ROUNDS = 50
"""How long what was fetched again stays."""
CAUTION = 0.25
"""What each regret of that age adds to the weight of a look-up."""
STARVING_REGRETS, STARVING_ROUNDS = 3, 16
"""That many regrets in that many rounds bring back what was hidden."""
LEAST_TRUCE, TRUCE_PER_AGE = 30, 3
"""Nothing is then hidden for money for this long, or for that many times the age of what was missed."""
RESTORED_SHARE = 0.9
"""Of the window, for a starved agent."""
OVERFLOWING_SHARE = 0.85
"""Of that, once the results that it misses are too many to stay, to put the next compaction off."""
REGRETS_KEPT, REGRET_HORIZON = 100, 300
"""How many are remembered, and how many steps are searched for an earlier copy. They bound state and time."""

# ---- When compacting pays.
REVIEW_TOKENS, REVIEW_SHARE, REVIEW_ROUNDS = 3_000, 0.05, 4
"""Chosen, to bound the time spent: it is weighed after this much new history, or this many rounds."""
LEAST_GAP, LEAST_FREED, FREED_SHARE = 5, 2_000, 0.12
"""Chosen. A compaction sooner or smaller is not worth unsettling the model for, whatever it saves."""
UNCACHED_GAP, LEAST_FREED_FOR_FREE = 3, 1_000
"""Chosen. The same where there is no cache to forfeit, or it has expired."""
LARGE_RESULT, LARGE_WATCHED = 15_000, 20
"""Chosen. While one this large is among that many latest messages, each round weighs hiding it."""
MASK_HORIZON = 10
FOLD_HORIZON = 9
"""Fitted. The rounds within which each must pay for itself. A mask lasts only until the next fold."""
SCARCITY = 60_000
"""Fitted. A token kept also brings on the next forced compaction. At this ceiling, that doubles its price."""
TAIL_ROUNDS = 4
"""Fitted. The latest rounds, which a fold leaves."""
MASKED_NEXT = 4
"""Fitted. Results that outlive a compaction by being older than this are likely to outlive the next."""
COLD_PRICE = 1.5
"""Fitted. How much more a token costs to keep when the cache has expired and it must be written again."""

RESTART_TOKENS = 100_000
"""Chosen. A caller with no state decides afresh after this much history, so a new process replays no more."""

# ---- How far a forced compaction goes.
REFILL = 0.45
"""Chosen. The share of the free room that stays in use. The rest is what puts the next one off."""
LEAN_REFILL, TIGHT_REFILL = 0.015, 0.65
"""Fitted on all. With a way back, the record and this share stay, up to that share of a tight room."""
IN_USE_SHARE = 0.5
"""Chosen. Of the room that is freed, for what is plainly in use."""
LEAST_ROUNDS, LEAST_REFILL = 3, 0.25
"""Chosen. Where schemas take most of the window, room is left for this many rounds like the last, as long as
that share stays in use."""
LEAST_BUDGET_SHARE, LEAST_BUDGET = 0.35, 1_000
"""Chosen. What a budget leaves to work in however full it is, or every round would compact."""
MARKERS_SHARE = 0.2
"""Fitted on all. A fold is due when masked steps would take more of the room than this."""

# ---- What stands in for what goes.
MARKER = 50
"""Measured: about what a mask leaves."""
MENTION_BASE, MENTION_SHARE, MOST_MENTIONED = 15, 0.1, 300
"""Fitted on all. A marker's list of names grows with what it replaces."""
MENTIONS_SHARE = 0.2
"""Fitted on all. Of the room, for all such lists in a forced compaction."""
RECORD, RECORD_OF_WINDOW = 4_000, 0.15
"""Fitted. The record's size, and its largest share of the window."""
FORCED_RECORD, RECORD_SHARE = 1_350, 0.85
"""Fitted on all. The same in a forced compaction, where the share is of the room that stays in use."""
PRESET_RECORD_SHARE = 0.25
"""Chosen. Of the free room, under the toolkit's scanners, which favour whole recent steps."""
RECORD_FRAME = 70
"""Measured: what a record costs before it says anything."""
DEEDS_SHARE, MOST_DEEDS = 0.3, 10_000
"""Chosen. Of the window, for side effects and changed files, which may run over the record's size."""
NARRATIVE_SHARE = 0.15
READ_SHARE = 0.5
CHECKS_SHARE = 0.15
LOOKS_SHARE = 0.1
"""Chosen. Each part's share of the room that the parts before it have left. Names take the rest."""
NAME_DECAY = 0.6
CALL_DECAY = 0.55
"""Fitted on all. How fast a name or a call loses its claim to room as it ages."""
NAME_GRACE, CALL_GRACE, CALL_FRAME = 6, 3, 30
"""Fitted on all. Added to ages and to a call's length, so that the newest and shortest do not take all."""
WRITTEN_WEIGHT = 3
"""Fitted on all. A name that the model wrote counts as this many that it only read."""
PATH_CLAIM = 1.4
"""Fitted. A path counts as this many more."""
RECORD_GROWTH = 0.3
"""Fitted. The share of what a fold frees by which the record may grow."""
STEPS_WEIGHED = 160
"""Chosen, to bound the time: how far back names and calls are looked for."""
STEPS_AFRESH = 240
"""Chosen likewise: the steps with calls that are weighed when a caller with no state decides afresh."""
REPLY_SIZES = (80, 40, 0)
"""Chosen. A closing reply keeps a few sentences, two, or one, as the room allows."""
REPLIES_SHARE = 0.15
"""Chosen. Of the window, before all closing replies are cut to the next size."""
LEAST_REPLY = 35
"""Measured: about what one sentence takes as a message."""

# ---- Summaries. Chosen.
SUMMARY, LONGEST_SUMMARY = 600, 2_000
"""What the summariser is asked for, and the most that is accepted."""
MOST_QUOTED = 1_200
"""Up to twice a summary's size, prose costs less to carry than to summarise."""
AHEAD_SHARE, AHEAD_SPAN = 0.7, 30_000
"""A background summary is begun once the window is this full, for each span of this size."""
SMALL_TALK = 16
"""No message of small talk is longer."""

# ---- The last resorts. Chosen, so that each leaves room to work in and the next is far off.
NEWEST_SHARE = 0.25
"""Of the room: what the newest results are sure of."""
PREVIEW_SHARE, MOST_PREVIEW, GLIMPSE = 0.13, 4_000, 120
"""For a result that is too large, where the model can read it back, and for each of a batch of them."""
WORKING_SHARE = 0.1
"""What the conversation must leave free, or every round would compact."""
CROWDED_SHARE, CONVERSATION_SHARE = 0.8, 0.6
"""Long user turns are shortened once the conversation takes the first, and it is brought to the second."""
CHAT_WORKING_ROUNDS, CHAT_WORKING_SHARE, CHAT_REFILL = 4, 0.6, 0.6
"""Fitted on labelled chats. Once turns are being dropped, the conversation leaves room for that many rounds,
up to that share, and is brought to that part of the rest."""
LONG_TURN, SHORTENED_TURN, STUB_TURN = 600, 150, 60
"""A long turn is cut to the second, and to the third before any short turn goes."""
