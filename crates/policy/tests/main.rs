mod kinds;
