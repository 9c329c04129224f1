"""Feeding metrics from iterators, MQTT, files and Spark, and showing them."""
