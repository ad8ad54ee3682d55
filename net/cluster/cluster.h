/* Cluster mode, as the process sees it. Each of these does nothing unless cluster-enabled is set. */
#pragma once

/* Before the workers start. Ends the process if the settings or the node's file are unusable. */
void cluster_prepare(void);
/* Once the data is loaded: joins the others. */
void cluster_start(void);
/* Just before the process ends: gives up the lease, so that nobody has to wait for it to lapse. */
void cluster_stop(void);
