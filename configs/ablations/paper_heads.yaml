# The paper's regressing heads in place of the matched and solved ones.
architecture::heads: [flow, flow, flow, flow, rigid]
