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
SLOW_TESTS += TestARollbackMovesNothing
SLOW_TESTS += TestASuspensionLastsThroughAnUpgrade
SLOW_TESTS += TestAPIServerRestart
SLOW_TESTS += TestAReleaseOutlivesTheBetaPolicyAPI
SLOW_TESTS += TestTheGatesPolicyComesAndGoes

# The controller's own tests cover these too, against an API server in the same process.
SLOW_TESTS += TestBackOffOutlivesItsProcess
SLOW_TESTS += TestHaltOutlivesItsProcess
SLOW_TESTS += TestSuspensionStopsAMove
SLOW_TESTS += TestSuspensionEndsByItself
SLOW_TESTS += TestWindowAcrossMidnight
SLOW_TESTS += TestCleanupAfterACrash
SLOW_TESTS += TestCleanupWaitsForTheLeadersMove
SLOW_TESTS += TestLosingTheLeaseStopsWork
SLOW_TESTS += TestAnotherNameInTheJournal
SLOW_TESTS += TestSuccessorWithNoJournal
SLOW_TESTS += TestLeaderRewritesAJournal
SLOW_TESTS += TestJournalOfANewerFormat
SLOW_TESTS += TestEventsAreThereWhenARunExits
SLOW_TESTS += TestChangeMissedByABrokenWatch
SLOW_TESTS += TestATaintThatCannotBeRemoved
SLOW_TESTS += TestAWorkloadWhoseMovesAreAbandoned
SLOW_TESTS += TestHoldsStayCurrentDuringAMove
SLOW_TESTS += TestASurgeThatCannotEvict
SLOW_TESTS += TestASuspensionLastsThroughAnUpgrade

# The short run on kind has only TestDeployment, and make e2e-kind has the rest.
SLOW_TESTS += TestDeployment/spreads_past_busy_neighbours
SLOW_TESTS += TestDeployment/the_standby_finishes
SLOW_TESTS += TestDeployment/an_uninstall_in_mid-move
