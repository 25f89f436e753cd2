"""The parts of the MQTT publisher: broker settings, connection, event cursor and Home Assistant discovery."""
