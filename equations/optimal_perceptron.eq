// The on-line rule with which a perceptron's error falls fastest, as 0.88 / alpha.
// O. Kinouchi and N. Caticha, J. Phys. A 25, 6243 (1992).

vector J;
const vector B;

state Q = dot(J, J);
state R = dot(J, B);
const T = dot(B, B);

// Given the student's field, the teacher's is Gaussian. In the student's units, this is its standard deviation.
let spread = sqrt(Q * (Q * T / R^2 - 1));
let label = sign(dot(B, xi));
let stability = label * dot(J, xi) / spread;
let modulation = spread * sqrt(2 / pi) * exp(-stability^2 / 2) / erfc(-stability / sqrt(2));

update J += label * modulation / N * xi;

output eps_g = acos(R / sqrt(Q * T)) / pi;
claim eps_g == avg(step(-dot(J, xi) * dot(B, xi)));

// The rule keeps Q = R.
init Q = 0.01;
init R = 0.01;
init T = 1;
