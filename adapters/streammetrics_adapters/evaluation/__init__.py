"""Evaluating logs: sources → rows → columns → metrics → results, a batch at a time."""
