// Continual learning with an anchor: in the second task, the student is pulled towards where the first one left it.

use two_teachers;

param pull = 0.05;                // strength of the penalty on the distance from the anchor

vector A[i];
at alpha >= switch { A[i] = J[i]; }

update J[i] -= if(alpha < switch, 0, pull) / N * (J[i] - A[i]);
