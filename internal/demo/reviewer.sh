# A scripted stand-in for a reviewer. No model is called.
if grep -q '^+PASSWORD=hunter2'; then
	echo '{"verdict": "request_changes", "summary": "(scripted reviewer) A password is committed.",'
	echo ' "findings": [{"severity": "blocker", "file": "deploy.sh", "line": 1, "message": "Read it from the environment."}]}'
else
	echo '{"verdict": "approve", "summary": "(scripted reviewer) No password anywhere in the history.", "findings": []}'
fi
