# The tables of docs/advice.md. The input is an object of reports, by the stems of their files.

def fixed($places): (. * pow(10; $places) | round) as $n
  | ($n | fabs | tostring | "0" * ($places + 1 - length) + .) as $digits
  | (if $n < 0 then "-" else "" end) + $digits[:-$places] + "." + $digits[-$places:];
def percent: . * 100 | fixed(1);
def row: "| " + join(" | ") + " |";
def geomean: map(log) | add / length | exp;
def short: sub("^app::"; "");

def advice_row($app):
  [$app + (if .budget then " (short of the target)" else "" end), (.campaign_command[3]),
   ([.kernels[].scheme] | unique | map("`\(.)`") | join(", ")),
   (.predicted.cost | fixed(2)), (.measured.cost | fixed(2)), (.predicted.coverage | percent),
   (.measured | "\(.coverage | percent) (\(.low | percent)–\(.high | percent))"),
   (.measured.setup_seconds * 1000 | round | tostring), (.seconds | tostring)] | row;

def advice_table($goal; $verb):
  [to_entries[] | select((.key | endswith("-" + $goal)) and .value.measured and .value.seconds)]
  | (["Application", "Campaign size", "Schemes", "Cost, predicted", "Cost, measured",
      "\($verb), predicted, %", "\($verb), measured, %", "Set-up, ms", "Advice, s"] | row),
    "|---|--:|---|--:|--:|--:|--:|--:|--:|",
    (.[] | (.key | rtrimstr("-" + $goal)) as $app | .value | advice_row($app)),
    (map(.value) | select(length > 0)
     | ["**Geometric mean of \(length)**", "", "", (map(.predicted.cost) | geomean | fixed(2)),
        "**\(map(.measured.cost) | geomean | fixed(2))**",
        (map(.predicted.coverage) | geomean | percent),
        "**\(map(.measured.coverage) | geomean | percent)**", "", ""],
       ["The same, with no cost under 1", "", "", ([.[].predicted.cost | fmax(.; 1)] | geomean | fixed(2)),
        "**\([.[].measured.cost | fmax(.; 1)] | geomean | fixed(2))**", "", "", "", ""] | row);

def targets: advice_table("detect"; "Detected"), "", advice_table("correct"; "Corrected");

# The kernels that the thesis's text ranks first and second.
def thesis: {"bicg_kernel2": 1, "bicg_kernel1": 2, "correlation_kernel": 1,
             "correlation_std_kernel": 2,
             "covariance_kernel": 1, "covariance_mean_kernel": 2, "fdtd_step2_kernel": 1,
             "fdtd_step3_kernel": 2, "gramschmidt_kernel2": 1, "gramschmidt_kernel1": 2};

def ranking_rows($app; $protected):
  (.kernels | map(.rates.sdc.rate) | add) as $rates
  | (.kernels | map(.rates.sdc.rate * .instructions) | add) as $exposure
  | .kernels | sort_by(-.rates.sdc.rate) | to_entries[] | (.key + 1) as $rank | .value
  | .symbol as $symbol | ($protected.kernels[] | select(.symbol == $symbol)) as $left
  | [(if $rank == 1 then $app else "" end), "`\(.name | short)`",
     (.rates.sdc | "\(.rate | percent) (\(.low | percent)–\(.high | percent))"),
     ($rank | tostring), (thesis[.name | short] // "" | tostring), ($left.rates.sdc.rate | percent),
     ((.rates.sdc.rate - $left.rates.sdc.rate) / $rates | percent),
     (.rates.sdc.rate * .instructions / $exposure | percent)] | row;

def ranking: . as $all
  | (["Application", "Kernel", "SDC, %", "Rank", "Thesis's rank", "SDC under `lmke`, %",
      "Reduction, %", "Share of SDCs, %"] | row),
    "|---|---|--:|--:|--:|--:|--:|--:|",
    (keys[] | select(endswith("-ranking-none")) | rtrimstr("-ranking-none") as $app
     | $all[.] | ranking_rows($app; $all[$app + "-ranking-lmke"]));
