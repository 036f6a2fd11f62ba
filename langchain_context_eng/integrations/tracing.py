"""What a middleware of ours shows in a trace."""

from langgraph.types import TracePolicy, omit_payload

WITHOUT_PAYLOADS = TracePolicy(process_inputs=omit_payload, process_outputs=omit_payload)
"""Or its span would hold a copy of the whole history on every round."""
