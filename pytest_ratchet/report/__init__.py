"""One report model, and the forms it is shown in."""
