# The e2e tests that are too slow for make test and .ci/run. make test-all and the nightly workflow run them.
# To mark one more, add a line here.

# Whole packages, as folders under e2e.
SLOW_PACKAGES += cmd/release
SLOW_PACKAGES += differential
SLOW_PACKAGES += drains
SLOW_PACKAGES += landings

# Tests of any other package, by the start of their name. TestName/subtest marks one subtest.
# Write an underscore for a space.
SLOW_TESTS += TestSoak
SLOW_TESTS += TestAnAutoscalersDay
SLOW_TESTS += TestKillDuring
SLOW_TESTS += TestAMoveInFlightPassesBetweenReleases
SLOW_TESTS += TestASuspensionLastsThroughAnUpgrade

# The short run on kind has only TestDeployment, and make e2e-kind has the rest.
SLOW_TESTS += TestDeployment/spreads_past_busy_neighbours
SLOW_TESTS += TestDeployment/the_standby_finishes
SLOW_TESTS += TestDeployment/an_uninstall_in_mid-move
