"""Continuous validation of a fixed sensor. `sensor_monitor.SensorMonitor` combines the checks."""
