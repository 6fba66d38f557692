# A scripted stand-in for a coding agent. No model is called.
case "$BELAY_TASK_ID.$BELAY_ATTEMPT.$BELAY_TURN" in
1.1.1)
	echo 'echo "Hello, $1"' >greet.sh
	echo 'test "$(sh greet.sh you)" = "Hello, you"' >greet_test.sh
	git add greet.sh && git commit -qm "Add a greeting"
	echo "(scripted agent) Added the greeting and its test."
	;;
1.1.2)
	git add greet_test.sh && git commit -qm "Test the greeting" && git push -q
	echo "(scripted agent) I had forgotten the test. Committed and pushed."
	;;
2.1.1)
	git reset -q --hard
	echo 'echo "Goodbye, $1"' >farewell.sh
	echo "(scripted agent) out of memory" >&2
	exit 1
	;;
2.2.*)
	git add farewell.sh && git commit -qm "Add a farewell" && git push -q
	echo "(scripted agent) Finished the saved work."
	;;
3.1.1)
	echo 'PASSWORD=hunter2' >deploy.sh
	git add deploy.sh && git commit -qm "Add a deploy script" && git push -q
	echo "(scripted agent) Added the script. The push is held."
	;;
3.1.2)
	echo 'PASSWORD=$DEPLOY_PASSWORD' >deploy.sh
	git commit -q --amend --no-edit deploy.sh
	echo "(scripted agent) Took the password out of the commit."
	;;
4.1.1)
	echo 'echo "Bonjour, $1"' >greet_fr.sh
	git add greet_fr.sh && git commit -qm "Add a French greeting"
	echo "(scripted agent) Added it on my own branch."
	;;
5.1.1)
	echo 'echo "Hallo, $1"' >greet_de.sh
	git add greet_de.sh && git commit -qm "Add a German greeting"
	echo "(scripted agent) Added it on my own branch."
	;;
6.1.1)
	git clean -qfdX && rm -rf .git
	echo "(scripted agent) Removed what looked unused."
	;;
esac
echo TASK_DONE
