// AdaTron: a perceptron that learns a teacher's sign from its mistakes.
param eta = 1.5;

vector J;
const vector B;
state Q = dot(J, J);
state R = dot(J, B);
const T = dot(B, B);
init Q = 1;
init T = 1;

let x = dot(J, xi);
let label = sign(dot(B, xi));
update J += eta / N * abs(x) * step(-x * label) * label * xi;

output eps_g = acos(R / sqrt(Q * T)) / pi;
