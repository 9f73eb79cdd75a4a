// Apple profiles.
