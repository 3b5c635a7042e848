"""Every command and public function, timed on generated inputs of several sizes."""
