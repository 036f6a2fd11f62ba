"""Ways of working that build on the engine: evidence, synthesis, references, editing and layers."""
