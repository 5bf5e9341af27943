#pragma once

#define SENNIT_API __attribute__((visibility("default")))
