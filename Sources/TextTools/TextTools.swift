// Safe wrappers for PCRE2, libidn2 and zlib.
