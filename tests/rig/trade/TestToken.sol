// SPDX-License-Identifier: MIT
pragma solidity 0.8.39;

/// An ERC-20 token that can tax or forbid sales. Its maker is exempt, and so can fill pools.
contract TestToken {
    string public constant name = "Test token";
    string public constant symbol = "TEST";
    uint8 public immutable decimals;
    /// At 100, a sale reverts.
    uint8 immutable saleTaxPct;
    address immutable maker = msg.sender;
    uint256 public constant totalSupply = 1 << 160;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;
    mapping(address => bool) isPool;

    constructor(uint8 decimals_, uint8 saleTaxPct_) {
        (decimals, saleTaxPct) = (decimals_, saleTaxPct_);
        balanceOf[msg.sender] = totalSupply;
    }

    function approve(address spender, uint256 amount) external returns (bool) {
        allowance[msg.sender][spender] = amount;
        return true;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        return move(msg.sender, to, amount);
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        allowance[from][msg.sender] -= amount;
        return move(from, to, amount);
    }

    function move(address from, address to, uint256 amount) private returns (bool) {
        if (from == maker && to.code.length > 0) isPool[to] = true;
        uint256 taxPct = isPool[to] && from != maker ? saleTaxPct : 0;
        require(taxPct < 100, "no selling");
        balanceOf[from] -= amount;
        balanceOf[to] += amount - amount * taxPct / 100;
        return true;
    }
}
