mod kinds;
mod map;
