"""Adapters for LangChain and LangGraph."""
