"""The live service: worker threads, SQLite storage, the HTTP API with its web page, and MQTT."""
