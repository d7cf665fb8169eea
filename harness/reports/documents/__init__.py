"""Views as JSON documents. Their keys are a public interface, and their dollars are decimal strings."""
