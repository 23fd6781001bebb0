"""HTTP routes and the web page. They only translate to the library."""
