"""What a driver needs when it runs unattended in a pod, whoever started it."""
