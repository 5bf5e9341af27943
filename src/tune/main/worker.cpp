#include "tune/worker/trials.hpp"

int main() { sennit::tune::Trials().serve(); }
