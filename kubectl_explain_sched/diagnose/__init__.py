"""Why a pod is not running: one module for each stage of its life."""
